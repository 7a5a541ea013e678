from ._moderated_f import moderated_f as moderated_f
