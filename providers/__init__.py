"""One module per vendor: what it declares, how it asks, how it parses."""

from .base import Provider, ProviderSettings, Toolkit

__all__ = ["Provider", "ProviderSettings", "Toolkit"]
