"""The experiments of Polato, Esposito and Aldinucci (2022), run again and set beside theirs."""
