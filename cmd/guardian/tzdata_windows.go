package main

// Rules may name a time zone, and Windows has no database of them that Go reads.
import _ "time/tzdata"
