from seq2seq.cli.main import main

if __name__ == "__main__":
    main()
