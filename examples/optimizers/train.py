"""Train a small network on a toy data set with one of three optimizers, in plain Python.

python3 train.py --dataset spirals --method adam --lr 0.03 --seed 1
"""

import argparse
import math
import random

Example = tuple[float, float, int]


def draw(dataset: str, rng: random.Random) -> Example:
    """A point of the plane, and its class."""
    label = rng.randrange(2)
    if dataset == "rings":
        angle, radius = rng.uniform(0, 2 * math.pi), rng.gauss(0.7 + 0.7 * label, 0.2)
        return radius * math.cos(angle), radius * math.sin(angle), label
    along = rng.uniform(0.15, 1)
    angle = 2 * math.pi * along + math.pi * label + rng.gauss(0, 0.35)
    return 2 * along * math.cos(angle), 2 * along * math.sin(angle), label


class Network:
    """One hidden layer and a logistic output. A unit has three weights in, and one out."""

    def __init__(self, args: argparse.Namespace, rng: random.Random) -> None:
        self.is_relu = args.activation == "relu"
        self.weights = [rng.gauss(0, args.init) for _ in range(4 * args.hidden)]

    def forward(self, x: float, y: float) -> tuple[float, list[float]]:
        w = self.weights
        sums = [w[at] * x + w[at + 1] * y + w[at + 2] for at in range(0, len(w), 4)]
        units = [max(own, 0.0) if self.is_relu else math.tanh(own) for own in sums]
        logit = sum(weight * unit for weight, unit in zip(w[3::4], units))
        return 0.5 + 0.5 * math.tanh(logit / 2), units

    def gradient(self, batch: list[Example]) -> list[float]:
        total = [0.0] * len(self.weights)
        for x, y, label in batch:
            probability, units = self.forward(x, y)
            error = (probability - label) / len(batch)
            for at, unit in zip(range(0, len(total), 4), units):
                slope = float(unit > 0) if self.is_relu else 1 - unit * unit
                inner = error * self.weights[at + 3] * slope
                total[at] += inner * x
                total[at + 1] += inner * y
                total[at + 2] += inner
                total[at + 3] += error * unit
        return total

    def accuracy(self, examples: list[Example]) -> float:
        right = sum(round(self.forward(x, y)[0]) == label for x, y, label in examples)
        return right / len(examples)


class Optimizer:
    def __init__(self, method: str, size: int) -> None:
        self.method, self.steps = method, 0
        self.means, self.squares = [0.0] * size, [0.0] * size

    def directions(self, gradient: list[float]) -> list[float]:
        self.steps += 1
        if self.method == "sgd":
            return gradient
        self.means = [0.9 * mean + own for mean, own in zip(self.means, gradient)]
        if self.method == "momentum":
            return self.means
        self.squares = [0.99 * square + own**2 for square, own in zip(self.squares, gradient)]
        scale = 0.1 / (1 - 0.9**self.steps) / math.sqrt(0.01 / (1 - 0.99**self.steps))
        return [scale * m / (math.sqrt(s) + 1e-8) for m, s in zip(self.means, self.squares)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", choices=["rings", "spirals"], default="spirals")
    parser.add_argument("--method", choices=["sgd", "momentum", "adam"], default="adam")
    parser.add_argument("--activation", choices=["tanh", "relu"], default="tanh")
    parser.add_argument("--schedule", choices=["cosine", "constant"], default="cosine")
    parser.add_argument("--lr", type=float, default=0.1)
    parser.add_argument("--hidden", type=int, default=12)
    parser.add_argument("--init", type=float, default=1.0)
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    data_rng, rng = random.Random(0), random.Random(args.seed)
    train, val, test = ([draw(args.dataset, data_rng) for _ in range(400)] for _ in range(3))
    network = Network(args, rng)
    optimizer = Optimizer(args.method, len(network.weights))
    for epoch in range(args.epochs):
        decay = 0.5 + 0.5 * math.cos(math.pi * epoch / args.epochs)
        lr = args.lr * (decay if args.schedule == "cosine" else 1)
        rng.shuffle(train)
        for start in range(0, len(train), 20):
            steps = optimizer.directions(network.gradient(train[start : start + 20]))
            network.weights = [weight - lr * step for weight, step in zip(network.weights, steps)]
        scores = f"val_acc {network.accuracy(val):.4f} test_acc {network.accuracy(test):.4f}"
        print(f"epoch {epoch + 1}/{args.epochs} {scores}")


if __name__ == "__main__":
    main()
