package admission

import (
	"context"
	"runtime"

	"github.com/guardian/guardian/pkg/acs"
)

// Larger messages wait for memory before any key is known. Each waits only for
// those of its own class, so that a flood of one size delays no other.
const (
	// SmallMessage is the size of the largest that never waits.
	SmallMessage = 8 << 10
	// SizeClasses is how many classes there are.
	SizeClasses = 3
)

// SizeClass returns the class of a message, from 0.
func SizeClass(size int) int {
	switch {
	case size <= 64<<10:
		return 0
	case size <= 512<<10:
		return 1
	}
	return 2
}

// parserBytes is how much of each class is parsed at once. A larger message goes alone.
const parserBytes = 2 << 20

// Parse is [acs.Parse], with a bound on how many large messages are parsed at once.
func (c *Controller) Parse(ctx context.Context, message []byte) (acs.Value, error) {
	if len(message) <= SmallMessage {
		return acs.Parse(message)
	}
	parser := c.parsers[SizeClass(len(message))]
	// More than one for each core would only slow down everything else.
	weight := int64(min(max(len(message), parserBytes/runtime.GOMAXPROCS(0)), parserBytes))
	if !await(ctx, parser, weight) {
		return acs.Value{}, Overloaded()
	}
	defer parser.Release(weight)
	return acs.Parse(message)
}

// Overloaded returns the refusal of a message that there is no memory to read.
func Overloaded() *acs.Error {
	return acs.Errorf(acs.CodeSessionRefused, "overloaded", "too many large messages came at once; send it again later, or raise max-memory")
}
