# Builds the Crazyflie firmware with this folder's controller in it. See README.md.

ifeq ($(wildcard $(CRAZYFLIE_BASE)/tools/make/oot.mk),)
$(error Set CRAZYFLIE_BASE to a checkout of crazyflie-firmware)
endif
ifeq ($(wildcard src/policy.c),)
$(error Export a policy first: robotrl export crazyflie-track --c src)
endif

OOT := $(CURDIR)
.DEFAULT_GOAL := all

include $(CRAZYFLIE_BASE)/tools/make/oot.mk
