from tinynet import functional as functional
from tinynet.layers import *
