"""Times Ingot and its peers on pretrained models; run it with `make bench`."""
