"""The types of longline.thrift. messages.pyi declares them for the type checker."""

from pathlib import Path

import thriftpy2

_module = thriftpy2.load(str(Path(__file__).with_name("longline.thrift")), module_name="longline_thrift")
globals().update({name: value for name, value in vars(_module).items() if name[0].isupper()})
