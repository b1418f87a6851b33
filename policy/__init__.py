"""A policy pack that proves any program. `hardpoint policy` prints this folder."""
