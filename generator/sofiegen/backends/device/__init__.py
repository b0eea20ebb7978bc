"""The sycl and cuda targets: their passes and their printer."""
