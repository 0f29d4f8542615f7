"""Methods by data sets, in one table. The layer and transfer studies are cases of it."""
