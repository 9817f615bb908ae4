"""HTML, SGML and XML to the text that a reader sees."""
