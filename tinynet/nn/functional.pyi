from tinynet.functional import *
