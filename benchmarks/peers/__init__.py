"""What filterd is compared with, each written as a careful engineer would write it with the usual libraries."""
