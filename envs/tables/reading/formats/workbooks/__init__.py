"""Takes the bytes of an XLSX, XLSM, XLSB, XLS or ODS file, and gives the grid of one sheet."""
