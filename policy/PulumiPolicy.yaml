description: Proves that every pod of a program lands on the right hardware
runtime: python
