# The program as a whole, and the parts that no op test reaches.
