"""A user's own parts, as a recipe would name them."""

from torch import nn

from tests.runs import judged_rows


def own_mean(answer):
    return answer.states.mean(0)


def top_mean(answer, count=2):
    return answer.states.topk(min(count, len(answer.states)), dim=0).values.mean(0)


class Gated(nn.Module):
    def __init__(self, width, rank=4):
        super().__init__()
        self.gate = nn.Sequential(nn.Linear(width, rank), nn.BatchNorm1d(rank))
        self.out = nn.Linear(rank, 1)

    def forward(self, features):
        return self.out(self.gate(features).tanh())


class Mentions:
    def __init__(self, word):
        self.word = word

    def __call__(self, row):
        return self.word in row["response"]


def by_own_column(row):
    return row["verdict"] == "bad"


def words(row):
    return len(row["response"].split())


def rows(count):
    for row in judged_rows(count):
        yield row | {"verdict": "bad" if "Lima" in row["response"] else "good"}
