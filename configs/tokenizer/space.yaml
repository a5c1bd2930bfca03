# Whatever stands between spaces, as it stands: for phones, and text that is already tokenised.
kind: space
