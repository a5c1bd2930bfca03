"""The same as `seq2seq translate`, with the code and configs of this copy of the project."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from seq2seq.cli.main import main

if __name__ == "__main__":
    main(["translate", *sys.argv[1:]])
