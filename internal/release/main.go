// Release builds the archives of a release into dist, from the repository's root:
//
//	go run ./internal/release [-o FOLDER] VERSION [OS/ARCH...]
//
// The same source, version and Go toolchain give the same bytes.
package main

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
)

var allPlatforms = []string{
	"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64",
}

func main() {
	log.SetFlags(0)
	folder := flag.String("o", "dist", "the `folder` for the archives and SHA256SUMS")
	flag.Parse()
	if !semver.IsValid(flag.Arg(0)) {
		log.Print("usage: go run ./internal/release [-o FOLDER] VERSION [OS/ARCH...], with a version such as v1.2.3")
		os.Exit(2)
	}
	platforms := allPlatforms
	if flag.NArg() > 1 {
		platforms = flag.Args()[1:]
	}
	if err := release(*folder, flag.Arg(0), platforms); err != nil {
		log.Fatal("release: ", err)
	}
}

func release(folder, version string, platforms []string) error {
	licence, err := os.ReadFile("LICENSE")
	if err != nil {
		return fmt.Errorf("%w; run this in the repository's root", err)
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, platform := range platforms {
		goos, goarch, ok := strings.Cut(platform, "/")
		if !ok {
			return fmt.Errorf("%q is no platform; write it as linux/amd64", platform)
		}
		binary, err := build(version, goos, goarch)
		if err != nil {
			return fmt.Errorf("building for %s: %w", platform, err)
		}
		notices, err := notices(goos, goarch)
		if err != nil {
			return fmt.Errorf("gathering licences for %s: %w", platform, err)
		}
		base := fmt.Sprintf("guardian-%s-%s-%s", version, goos, goarch)
		name, program, pack := base+".tar.gz", "guardian", writeTarGz
		if goos == "windows" {
			name, program, pack = base+".zip", "guardian.exe", writeZip
		}
		var archive bytes.Buffer
		files := []file{
			{base + "/" + program, 0o755, binary},
			{base + "/LICENSE", 0o644, licence},
			{base + "/THIRD_PARTY_LICENSES", 0o644, notices},
		}
		if err := pack(&archive, files...); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(folder, name), archive.Bytes(), 0o644); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive.Bytes()), name)
		fmt.Println(filepath.Join(folder, name))
	}
	return os.WriteFile(filepath.Join(folder, "SHA256SUMS"), sums, 0o644)
}

// build returns a static binary that runs on any processor of its kind.
func build(version, goos, goarch string) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "guardian-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	binary := filepath.Join(scratch, "guardian")
	ldflags := "-ldflags=-s -w -X main.releaseVersion=" + version
	cmd := goCommand(goos, goarch, "build", "-trimpath", ldflags, "-o", binary, "./cmd/guardian")
	if err := cmd.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(binary)
}

func goCommand(goos, goarch string, args ...string) *exec.Cmd {
	cmd := exec.Command("go", args...)
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch, "GOAMD64=v1", "GOARM64=v8.0")
	cmd.Stderr = os.Stderr
	return cmd
}

var noticeName = regexp.MustCompile(`(?i)^(.*-)?(licen[cs]e|notice|copying)([-.].*)?$`)

// notices returns the licences of Go and of each module in the binary, which
// must travel with it.
func notices(goos, goarch string) (all []byte, err error) {
	const format = `{{if .Standard}}Go|{{.Root}}{{else if not .Module.Main}}{{.Module.Path}}|{{.Module.Dir}}{{end}}`
	list, err := goCommand(goos, goarch, "list", "-deps", "-f", format, "./cmd/guardian").Output()
	if err != nil {
		return nil, err
	}
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(list)))) {
		module, dir, _ := strings.Cut(strings.TrimSpace(line), "|")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.Type().IsRegular() && noticeName.MatchString(entry.Name()) {
				text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
				if err != nil {
					return nil, err
				}
				all = fmt.Appendf(all, "==== %s: %s\n\n%s\n", module, entry.Name(), text)
			}
		}
	}
	return all, nil
}
