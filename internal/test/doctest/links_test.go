package doctest

import (
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// resolve returns the file and anchor that a link leads to, unless it leaves for another site.
func (p *page) resolve(l link) (file, anchor string, local bool) {
	target, err := url.Parse(l.target)
	switch {
	case err != nil:
		return l.target, "", true
	case target.Scheme != "" || target.Host != "":
		return "", "", false
	case target.Path == "":
		return p.name, target.Fragment, true
	default:
		return path.Join(path.Dir(p.name), target.Path), target.Fragment, true
	}
}

func (p *page) brokenLinks(pages map[string]*page) (broken []string) {
	for _, l := range p.links {
		file, anchor, local := p.resolve(l)
		if !local {
			continue
		}
		_, err := os.Stat(filepath.Join(root, file))
		if other := pages[file]; err != nil || !filepath.IsLocal(file) || anchor != "" && other != nil && !other.anchors[anchor] {
			broken = append(broken, l.target)
		}
	}
	return broken
}

func TestEveryLinkResolves(t *testing.T) {
	pages := readPages(t)
	for name, p := range pages {
		assert.Empty(t, p.brokenLinks(pages), "broken links in %s", name)
	}
}

func TestABrokenLinkIsFound(t *testing.T) {
	p := parsePage("docs/lock.md", []byte("# One, `Two`\n# One, `Two`\n"+
		"[a](#one-two) [b](lock.md#one-two-1) [c](../lock) [d](https://example.com/x) `[e](in-code)`\n"+
		"[f](#three) [g](missing.md) ![h](missing.png) [i](../..)"))
	assert.Equal(t, []string{"#three", "missing.md", "missing.png", "../.."}, p.brokenLinks(map[string]*page{p.name: p}))
}

func TestEveryPageIsInATableOfTheREADME(t *testing.T) {
	pages := readPages(t)
	readme, listed := pages["README.md"], map[string]bool{}
	for _, l := range readme.links {
		if file, _, _ := readme.resolve(l); l.inTable {
			listed[file] = true
		}
	}
	for name := range pages {
		if strings.HasPrefix(name, "docs/") || name == "CONTRIBUTING.md" {
			assert.True(t, listed[name], "no table in README.md links to %s", name)
		}
	}
}
