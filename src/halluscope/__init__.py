"""Read a frozen model's hidden states to tell when it is about to make something up.

The names in `__all__` are the public interface. Submodules are internal and may move. Each
name is imported on first use, as `__init__.pyi` says, so that help does not wait for torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
