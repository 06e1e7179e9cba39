"""The compiled loops: arrays and scalars in, arrays filled and a status out.

A kernel allocates nothing and trusts its caller's shapes. An argument that may be ``None`` is
compiled away when it is.
"""
