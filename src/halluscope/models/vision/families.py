"""What differs between the vision-language classes of transformers."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor, nn

from halluscope.data.record import Message

Inputs = Mapping[str, Any]


class Family:
    """The common case, as in LLaVA: projected patches take the place of the image's tokens."""

    has_processor = True
    patches_part = "multi_modal_projector"
    """The module whose call shows the vision encoder's output."""
    types_argument: str | None = None
    """Marks the tokens that attend to each other in both directions."""
    adapter_folder: str | None = None
    """Where the checkpoint keeps an adapter that its decoder needs to understand images."""
    cross_attends = False
    unseen_tokens = 0
    """The memory that a row takes beyond its tokens, counted in tokens."""

    def __init__(self, config: Any, tokenizer: Any, processor: Any):
        self.config = config
        self.tokenizer = tokenizer
        self.processor = processor

    @property
    def chat_template(self) -> Any:
        # Phi-4's processor loses its template on loading, and the tokenizer reads the same file.
        template = self.processor.chat_template or self.tokenizer.chat_template
        return template["default"] if isinstance(template, dict) else template

    @property
    def placeholder(self) -> str:
        """Stands for the image in a prompt's text."""
        return self.processor.image_token

    @property
    def image_token(self) -> int:
        return self.config.image_token_id

    @property
    def option_names(self) -> set[str]:
        return set(self.processor.image_processor.valid_kwargs.__annotations__)

    def render(self, turns: Sequence[Message], **options: Any) -> str:
        """Return the chat as text."""
        return self.processor.apply_chat_template(self.messages(turns), **options)

    def messages(self, turns: Sequence[Message]) -> list[dict[str, Any]]:
        return [{"role": turn.role, "content": self.content(turn)} for turn in turns]

    def content(self, turn: Message) -> Any:
        """Return a turn as the chat template takes it, with the image ahead of the words."""
        image = [{"type": "image"}] if turn.image else []
        return [*image, {"type": "text", "text": turn.text}]

    def process(self, text: str, image: Image | None, options: Inputs) -> Inputs:
        """Return the model's own inputs for one prompt."""
        # Some templates write the BOS token, and others leave it to the tokenizer.
        bos = self.tokenizer.bos_token
        return self.processor(
            text=[text],
            images=None if image is None else [[image]],
            add_special_tokens=not (bos and text.startswith(bos)),
            return_tensors="pt",
            **options,
        )

    def tokens(self, inputs: Inputs) -> list[int]:
        """Return a token for each position that the decoder sees."""
        return inputs["input_ids"][0].tolist()

    def patches(self, module: Any, inputs: Inputs, args: Sequence[Tensor], output: Any) -> Tensor:
        """Return the real patches [..., width], from what `patches_part` took and gave."""
        return args[0]


class SmolVlm(Family):
    """Tiles are stretched and never padded, when images are processed one at a time."""

    patches_part = "connector"


class Gemma3(Family):
    types_argument = "token_type_ids"


class Qwen(Family):
    """The tower's own output has passed the merger, which is this family's projector."""

    patches_part = "visual.merger"


class LlavaNext(Family):
    def patches(self, module: Any, inputs: Inputs, args: Sequence[Tensor], output: Any) -> Tensor:
        # The model cuts the padding off its tiles only after the projector.
        packed, _ = find_part(module, "multi_modal_projector", parent=True).pack_image_features(
            [args[0]], inputs["image_sizes"], self.config.vision_feature_select_strategy
        )
        return packed[0]


class Molmo2(Family):
    types_argument = "mm_token_type_ids"

    def patches(self, module: Any, inputs: Inputs, args: Sequence[Tensor], output: Any) -> Tensor:
        features, pooled = args  # `pooled` names each patch once, though the crops overlap.
        return features.flatten(0, -2)[pooled[pooled >= 0]]


class Phi4(Family):
    patches_part = "image_token_compression"
    adapter_folder = "vision-lora"

    @property
    def image_token(self) -> int:
        return self.config.vision_config.image_token_id

    def patches(self, module: Any, inputs: Inputs, args: Sequence[Tensor], output: Any) -> Tensor:
        real = inputs["image_attention_mask"][0].bool()  # [tiles, side, side]
        side = real.shape[-1]
        return args[0].permute(0, 2, 3, 1)[:, :side, :side][real.to(args[0].device)]


class Llama32(Family):
    """The image stays outside the sequence, and some blocks attend to it."""

    cross_attends = True

    def __init__(self, config: Any, tokenizer: Any, processor: Any):
        super().__init__(config, tokenizer, processor)
        vision, text = config.vision_config, config.text_config
        tile_tokens = (vision.image_size // vision.patch_size) ** 2 + 1
        share = len(text.cross_attention_layers) / text.num_hidden_layers
        self.unseen_tokens = round(vision.max_num_tiles * tile_tokens * share)

    def content(self, turn: Message) -> Any:
        # Its template prints a system turn as it comes, and would spell out a list of parts.
        return turn.text if turn.role == "system" else super().content(turn)

    def patches(self, module: Any, inputs: Inputs, args: Sequence[Tensor], output: Any) -> Tensor:
        tiles = args[0][0, 0]  # [tiles, class token + patches, width]
        return tiles[inputs["aspect_ratio_mask"][0, 0].to(tiles.device, torch.bool), 1:]


def find_part(module: nn.Module, name: str, parent: bool = False) -> Any:
    """Return the submodule whose path ends in `name`, however the model is wrapped."""
    path = next(path for path, _ in module.named_modules() if f".{path}".endswith(f".{name}"))
    return module.get_submodule(path.rpartition(".")[0] if parent else path)


NATIVE: dict[str, type[Family]] = {
    "fast_vlm": Family,
    "gemma3": Gemma3,
    "idefics3": SmolVlm,
    "llava": Family,
    "llava_next": LlavaNext,
    "mistral3": Family,
    "mllama": Llama32,
    "molmo2": Molmo2,
    "phi4_multimodal": Phi4,
    "qwen2_5_vl": Qwen,
    "qwen3_vl": Qwen,
    "qwen3_vl_moe": Qwen,
    "smolvlm": SmolVlm,
}
