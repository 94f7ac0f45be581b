"""The web page on which drives are reviewed and labelled. Its markup, styles and scripts are in `web`."""
