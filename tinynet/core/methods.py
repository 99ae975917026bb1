"""Where Tensor's methods arrive. Each op's declaration adds its own; methods.pyi lists them."""


class TensorMethods:
    pass
