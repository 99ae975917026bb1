"""Train one conv net on several processes: mpiexec -n 2 python examples/data_parallel.py"""

import common

from tinynet import distributed, optim
from tinynet import functional as F
from tinynet import layers as nn
from tinynet.data import DataLoader
from tinynet.train import fit

args = common.parse_arguments(__doc__, epochs={"digits": 10, "fashion-mnist": 1})
train_set, test_set, _ = common.load_images(args.data, args.data_dir)
side = train_set.tensors[0].shape[-1]

net = nn.Sequential(
    nn.Conv2d(1, 32, 3, padding=1, bias=False),
    nn.BatchNorm2d(32),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Flatten(),
    nn.Linear(32 * (side // 2) ** 2, 10),
)
model = distributed.DataParallel(nn.SyncBatchNorm.convert_sync_batchnorm(net))

# The ranks split each batch of 64 between them, so their number does not change the training.
batch_size = max(64 // distributed.get_world_size(), 1)
loader = DataLoader(train_set, batch_size, shuffle=True, shard=True)
optimizer = optim.SGD(model.parameters(), lr=0.03, momentum=0.9)
fit(model, optimizer, F.cross_entropy, loader, args.epochs)

if distributed.get_rank() == 0:
    print(f"ranks: {distributed.get_world_size()}")
    print(f"held-out accuracy: {common.accuracy(net.eval(), test_set):.2%}")
