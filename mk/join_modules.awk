# Joins JavaScript modules into one, without their imports and comments. viewer/main.js says what that asks of them.
/^import / { importing = 1 }
importing { importing = !/;$/; next }
/^ *\/\*\*/ && !/\*\/./ { commenting = 1 }
commenting { commenting = !/\*\/$/; next }
/^ *\/\// || /^$/ { next }
{ sub(/^export /, ""); print }
