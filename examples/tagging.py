"""Tag a strip of handwritten digits with all that it shows, from sparse lists of labels."""

import common

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet import optim
from tinynet.data import DataLoader

args = common.parse_arguments(__doc__, epochs=10)
train_digits, test_digits, _ = common.load_images("digits")


def strips(digits, count):
    """Pairs of an image, with room for three digits, and the list of those that are there."""
    images, labels = digits[tn.randint(len(digits), (count, 3))]
    present = tn.rand(count, 3) < 0.75
    images = tn.cat(list((images * present[:, :, None, None, None]).transpose(0, 1)), 3)
    tags = [row[row >= 0].tolist() for row in tn.where(present, labels, -1).cpu().numpy()]
    return list(zip(images, tags, strict=True))


def collate(samples):
    images, tags = zip(*samples, strict=True)
    return tn.stack(images), list(tags)


model = nn.Sequential(
    nn.Conv2d(1, 32, 3, padding=1, bias=False),
    nn.BatchNorm2d(32),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Conv2d(32, 64, 4, stride=4, bias=False),  # one output for each place in the strip
    nn.BatchNorm2d(64),
    nn.ReLU(),
    nn.Conv2d(64, 10, 1),
    nn.MaxPool2d((1, 3)),  # a tag applies if any place shows it
    nn.Flatten(),
)
test_images, test_tags = collate(strips(test_digits, 500))


def loss(images, tags):
    # The lists differ in length, may be empty and may repeat an id. They are never made dense.
    return F.multilabel_cross_entropy(model(images), tags, from_logits=True)


def predicted_tags():
    return [{i for i, logit in enumerate(row) if logit > 0} for row in model(test_images).tolist()]


def exact_matches():
    pairs = zip(predicted_tags(), test_tags, strict=True)
    return sum(guess == set(tags) for guess, tags in pairs) / len(test_tags)


loader = DataLoader(strips(train_digits, 2048), batch_size=64, shuffle=True, collate_fn=collate)
optimizer = optim.Adam(model.parameters(), lr=0.02)
schedule = optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs * len(loader))
losses, scores = common.train(model, loss, loader, optimizer, schedule, args.epochs, exact_matches)
print(f"held-out strips with every tag right: {scores[-1]:.2%}")

figure, panel = common.learning_curves(losses, scores, "exact matches")
panel.suptitle("Predicted tags of held-out strips")
cells = zip(panel.subplots(4, 3).flat, test_images, predicted_tags(), test_tags, strict=False)
for axes, image, guess, tags in cells:
    axes.imshow(image[0].cpu().numpy(), cmap="gray_r")
    axes.set_title(str(sorted(guess)), color="black" if guess == set(tags) else "tab:red")
    axes.set(xticks=[], yticks=[])
common.save(figure)
