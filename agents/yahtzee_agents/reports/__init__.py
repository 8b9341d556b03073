"""Results for people: tables, the HTML report, learning curves and TensorBoard."""
