package settings

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/text/yamlfile"
)

// A parser checks a value wherever it comes from. Its error gives the remedy.
type parser[T any] func(text string) (T, error)

// A value is a pflag.Value with a parser.
type value[T any] struct {
	target *T
	parse  parser[T]
}

func checked[T any](target *T, initial T, parse parser[T]) value[T] {
	*target = initial
	return value[T]{target, parse}
}

func (v value[T]) Type() string { return "value" }

func (v value[T]) String() string {
	if level, ok := any(*v.target).(slog.Level); ok {
		return strings.ToLower(level.String())
	}
	return fmt.Sprint(*v.target)
}

func (v value[T]) Set(text string) (err error) {
	*v.target, err = v.parse(text)
	return err
}

// A list is a pflag.Value that gathers values, repeated or between commas.
type list struct {
	target *[]string
	parse  parser[string]
}

func listOf(target *[]string, parse parser[string]) list { return list{target, parse} }

func (l list) Type() string   { return "stringArray" }
func (l list) String() string { return strings.Join(*l.target, ",") }

func (l list) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		parsed, err := l.parse(strings.TrimSpace(item))
		if err != nil {
			return err
		}
		*l.target = append(*l.target, parsed)
	}
	return nil
}

func choice[T ~string](choices ...T) parser[T] {
	return func(text string) (T, error) {
		for _, c := range choices {
			if strings.EqualFold(text, string(c)) {
				return c, nil
			}
		}
		return "", fmt.Errorf("%q is not available; %s", text, yamlfile.Suggest(text, choices))
	}
}

func between(least, most int) parser[int] {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("it must be a whole number from %d to %d", least, most)
		}
		return n, nil
	}
}

// A Size is a number of bytes.
type Size int

func (s Size) String() string { return fmt.Sprintf("%dMiB", s>>20) }

func parseMemory(text string) (Size, error) {
	for unit, mib := range map[string]int{"mib": 1, "gib": 1 << 10} {
		number, ok := strings.CutSuffix(strings.ToLower(text), unit)
		if n, err := strconv.Atoi(strings.TrimSpace(number)); ok && err == nil && n > 0 && n <= (1<<20)/mib && n*mib >= 128 {
			return Size(n * mib << 20), nil
		}
	}
	return 0, errors.New("it must be a size from 128MiB to 1024GiB, such as 512MiB or 2GiB")
}

func parseDuration(text string) (time.Duration, error) {
	d, err := yamlfile.ParseDuration(strings.ToLower(text))
	if err != nil || d < time.Millisecond {
		return 0, errors.New("it must be a positive time, such as 500ms, 30s, 5m or 1d (a variable that ends in _MS takes the number alone)")
	}
	return d, nil
}

func parseAddress(text string) (string, error) {
	_, port, err := net.SplitHostPort(text)
	if _, bad := strconv.ParseUint(port, 10, 16); err != nil || bad != nil {
		return "", errors.New("it must be HOST:PORT, such as 127.0.0.1:8787")
	}
	return text, nil
}

func parseURL(text string) (string, error) {
	if u, err := url.Parse(text); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", errors.New("it must be a URL that starts with http:// or https://")
	}
	return text, nil
}

// orOff makes "off" the empty value.
func orOff(parse parser[string]) parser[string] {
	return func(text string) (string, error) {
		if strings.EqualFold(text, "off") {
			return "", nil
		}
		return parse(text)
	}
}

func parseLevel(text string) (level slog.Level, err error) {
	if level.UnmarshalText([]byte(text)) != nil {
		return 0, errors.New("it must be debug, info, warn or error")
	}
	return level, nil
}
