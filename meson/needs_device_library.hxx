#error "The sycl and cuda back ends need custom_target() with sofie's `device_library` or `device_plugin`."
