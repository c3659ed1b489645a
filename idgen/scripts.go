package idgen

import (
	"embed"

	"github.com/redrally/redrally/internal/kit/lua"
)

//go:embed scripts/*.lua
var scripts embed.FS

var (
	claimScript   = lua.MustLoad(scripts, "scripts/claim.lua")
	releaseScript = lua.MustLoad(scripts, "scripts/release.lua")
	createScript  = lua.MustLoad(scripts, "scripts/create.lua")
	takeScript    = lua.MustLoad(scripts, "scripts/take.lua")
)
