"""The plugin for `vllm serve`. Every vLLM process imports this file, so it imports nothing."""

import os
from typing import Any

VARIABLE = "HALLUSCOPE_CHECKPOINT"
MIDDLEWARE = f"{__name__}.middleware.Risks"


def register() -> None:
    """Register the plugin, as our entry in `vllm.general_plugins`.

    Without a checkpoint it changes nothing.

    With one, it fills in the settings by which vLLM takes a worker, a scheduler and a middleware.
    """
    if not os.environ.get(VARIABLE):
        return
    from vllm.engine.arg_utils import AsyncEngineArgs
    from vllm.usage.usage_lib import UsageContext
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    parse, create = FlexibleArgumentParser.parse_args, AsyncEngineArgs.create_engine_config

    def parse_args(parser: Any, *args: Any, **kwargs: Any) -> Any:
        options = parse(parser, *args, **kwargs)
        if hasattr(options, "middleware") and MIDDLEWARE not in options.middleware:
            if getattr(options, "grpc", False) or os.environ.get("VLLM_USE_RUST_FRONTEND") == "1":
                raise SystemExit("halluscope: Risks need vLLM's Python HTTP server. Use that.")
            # The first is the innermost, so the user's own see our field.
            options.middleware = [MIDDLEWARE, *options.middleware]
        return options

    def create_engine_config(arguments: Any, usage_context: Any = None, **kwargs: Any) -> Any:
        if usage_context != UsageContext.OPENAI_API_SERVER:
            return create(arguments, usage_context, **kwargs)
        from halluscope.serve.plugin.setup import server_config

        return server_config(
            os.environ[VARIABLE], arguments, lambda: create(arguments, usage_context, **kwargs)
        )

    FlexibleArgumentParser.parse_args = parse_args
    AsyncEngineArgs.create_engine_config = create_engine_config
