# NFC, with odd spaces and invisible marks tidied. Case, accents and every script stay.
form: unicode
