"""The kinds of head. `base.Head` is their interface, and `probes.bank.HEADS` names them."""
