"""Libraries that supply pretrained backbones. Each defines one subclass of `Backbone` in one file."""

# Importing a source registers it. Each imports its library only when it is used.
from augfit.models.sources import timm_source, transformers_source

__all__ = ["timm_source", "transformers_source"]
