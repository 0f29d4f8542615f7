"""Batches of per-sentence features, in which any head for pooled features reads a sentence a row.

An answer has the logit of its riskiest sentence, so a further sentence never lowers its risk.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from halluscope.data.general import HARMLESS
from halluscope.data.record import Example
from halluscope.features.names import SENTENCE_OFFSETS
from halluscope.features.store import FeatureStore
from halluscope.features.tokens import ANSWER_LENGTHS, NO_LABEL, SENTENCE_LABELS
from halluscope.labels.labeller import Label

# The logit of an answer or a sentence without tokens. Stored probes depend on it.
NO_CLAIM = -20.0


def sentence_labels(
    store: FeatureStore, rows: Sequence[Example], labels: Sequence[Label]
) -> list[np.ndarray]:
    """Return each row's [sentences]: 1 is hallucinated, 0 correct, and -1 not known."""
    offsets = store.read_ragged([SENTENCE_OFFSETS], np.arange(len(rows)))[SENTENCE_OFFSETS]
    return list(map(_labels_of, rows, labels, offsets))


def sentence_batch(
    columns: Mapping[str, Sequence[np.ndarray]], labels: Sequence[np.ndarray]
) -> dict[str, Tensor]:
    arrays = {name: np.concatenate(values) for name, values in columns.items()}
    arrays[SENTENCE_LABELS] = np.concatenate(labels)
    arrays[ANSWER_LENGTHS] = np.array(list(map(len, labels)))
    return {name: torch.from_numpy(values) for name, values in arrays.items()}


def of_riskiest(values: Tensor, logits: Tensor, counts: Tensor, blank: float = 0) -> Tensor:
    """Return [answers, heads]: `values` [sentences, heads] where an answer's `logits` are highest.

    An answer without a sentence gets `blank`.
    """

    def padded(tensor: Tensor, value: float) -> Tensor:
        parts = [*tensor.split(counts.tolist()), tensor.new_zeros(1, tensor.shape[1])]
        return pad_sequence(parts, batch_first=True, padding_value=value)[:-1]

    places = padded(logits.detach(), -torch.inf).argmax(1, keepdim=True)
    return padded(values, blank).gather(1, places)[:, 0]


def labelled_sentences(batch: Any, logits: Tensor) -> Any:
    """Return a batch whose rows are the labelled sentences of this one's answers.

    Where only the answer has a label, its riskiest sentence by `logits` [sentences] takes it.
    """
    columns, counts = dict(batch["columns"]), batch["columns"][ANSWER_LENGTHS]
    labels, owner = columns.pop(SENTENCE_LABELS).long(), torch.repeat_interleave(counts)
    del columns[ANSWER_LENGTHS]
    highest = of_riskiest(labels[:, None], labels[:, None].float(), counts)[:, 0]
    places = torch.arange(len(labels), device=labels.device)[:, None]
    lacks = (highest == NO_LABEL) & (counts > 0)
    labels[of_riskiest(places, logits[:, None], counts)[lacks, 0]] = batch["labels"][lacks].long()
    known = labels != NO_LABEL
    return batch | {
        "columns": {name: values[known] for name, values in columns.items()},
        "labels": labels[known],
        **{name: batch[name][owner[known]] for name in ("whole", "harmless")},
    }


def _labels_of(row: Example, label: Label, offsets: np.ndarray) -> np.ndarray:
    is_known = row.spans is not None and bool(row.spans) == (label.outcome == "hallucinated")
    is_known |= row.category == HARMLESS and label.outcome == "correct"
    labels = np.full(len(offsets), 0 if is_known else NO_LABEL, dtype=np.int8)
    judged = [(span.start, span.end, True) for span in row.spans or () if is_known]
    # A false claim decides a sentence that also has a true one.
    for start, end, is_false in sorted((*judged, *(label.claims or ())), key=lambda c: c[2]):
        labels[(offsets[:, 0] < end) & (start < offsets[:, 1])] = is_false
    return labels
