"""CNTF's triple attention and copy gates on a pretrained encoder-decoder."""
