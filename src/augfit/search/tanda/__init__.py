"""TANDA (Ratner et al. 2017): sequence generators trained against a discriminator."""
