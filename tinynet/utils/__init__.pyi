from tinynet import data as data
