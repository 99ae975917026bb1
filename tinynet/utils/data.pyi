from tinynet.data import *
