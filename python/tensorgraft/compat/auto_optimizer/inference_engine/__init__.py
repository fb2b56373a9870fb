"""Of the original's harness for data sets and devices, only the converter can be imported."""
