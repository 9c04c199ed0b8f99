"""A small messenger, which `longline up --demo` serves. It installs as `longline.demo`."""
