"""The same as `seq2seq translate`."""

import sys

from seq2seq.cli.main import main

if __name__ == "__main__":
    main(["translate", *sys.argv[1:]])
