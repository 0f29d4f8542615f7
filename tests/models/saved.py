"""Opening a saved model as a run does, and comparing it with transformers' own passes."""

import torch

from halluscope.data.record import Example
from halluscope.engine.sampling import GenerationSettings
from halluscope.features.extractor import Extractor
from halluscope.models.loading import open_model
from halluscope.models.prompts import PromptEncoder, PromptFormat
from halluscope.models.settings import ModelSettings

QUESTIONS = ["Who?", "In which country is the city of Lima?"]
NEW_TOKENS = 4


def opened(name, **settings):
    return open_model(ModelSettings(str(name), **{"device": "cpu", "dtype": "float32"} | settings))


def answered(model, rows):
    """{id: (tokens, the second block's output at the last prompt token)}"""
    extractor = Extractor(PromptEncoder(model, PromptFormat()), 4096)
    settings = GenerationSettings(NEW_TOKENS, until="end")
    return {
        row.id: (list(row.token_ids), torch.from_numpy(state))
        for batch in extractor.generate(rows, ["prompt_last@2"], settings)
        for row, state in zip(batch.rows, batch.columns["prompt_last@2"], strict=True)
    }


@torch.no_grad()
def assert_answers_as(model, module, tokenizer, image=None):
    """`model`, in a batch, gives what `module` gives for one row at a time."""
    rows = [Example(id=text, question=text, image=image) for text in QUESTIONS]
    for question, (tokens, state) in answered(model, rows).items():
        parts = [{"type": "image", "path": image}, {"type": "text", "text": question}]
        inputs = tokenizer.apply_chat_template(
            [{"role": "user", "content": parts if image else question}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        )
        output = module.generate(**inputs, max_new_tokens=NEW_TOKENS, do_sample=False)
        answer = output[0, inputs["input_ids"].shape[1] :].tolist()
        assert tokens == [token for token in answer if token not in model.end_tokens]
        states = []
        third = module.get_decoder().layers[2]
        with third.register_forward_pre_hook(lambda _, args, kept=states: kept.append(args[0])):
            module(**inputs)
        torch.testing.assert_close(state, states[0][0, -1], atol=3e-4, rtol=3e-4)
