"""``torch.utils.tensorboard``, which is tensorboardX."""

try:
    from tensorboardX import FileWriter, RecordWriter, SummaryWriter, summary
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "torch.utils.tensorboard needs tensorboardX here: pip install tensorboardX", name=error.name
    ) from error

__all__ = ["FileWriter", "RecordWriter", "SummaryWriter", "summary"]
