"""Feetech STS servos on a serial bus, as in the SO-100 and SO-101 arms."""
