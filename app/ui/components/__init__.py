"""Parts of pages, and the browser code behind them."""
