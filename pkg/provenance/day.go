package provenance

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A calendar finds days in a run of chunks. People write "May 16th" or "16 May"
// where a tool takes 2030-05-16, so all of them are spelt 05-16.
type calendar struct {
	month time.Month // the month that the previous chunk named, or 0
	day   int        // the day that the previous chunk named, or 0
}

var months = func() map[string]time.Month {
	names := map[string]time.Month{"sept": time.September}
	for m := time.January; m <= time.December; m++ {
		name := strings.ToLower(m.String())
		names[name], names[name[:3]] = m, m
	}
	return names
}()

// next returns the day that a chunk in lower case completes, if any.
func (c *calendar) next(chunk string) string {
	if chunk == "of" || chunk == "the" {
		return ""
	}
	previous := *c
	*c = calendar{months[chunk], dayOf(chunk)}
	switch {
	case isDate(chunk):
		return chunk[5:10]
	case previous.month != 0 && c.day != 0:
		return fmt.Sprintf("%02d-%02d", previous.month, c.day)
	case previous.day != 0 && c.month != 0:
		return fmt.Sprintf("%02d-%02d", c.month, previous.day)
	}
	return ""
}

// dayOf reads 16, 16th and the start of 16-22. It returns 0 for anything else.
func dayOf(chunk string) int {
	chunk, _, _ = strings.Cut(chunk, "-")
	number := strings.TrimRight(chunk, "stndrh")
	if number == "" || len(number) > 2 || countDigits(number) < len(number) {
		return 0
	}
	if n, _ := strconv.Atoi(number); n <= 31 {
		return n
	}
	return 0
}
