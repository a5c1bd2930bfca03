# Sizes are fitted to the corpus, the budget and the device.
{}
