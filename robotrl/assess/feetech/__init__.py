"""A simulated arm that speaks Feetech's wire protocol."""
