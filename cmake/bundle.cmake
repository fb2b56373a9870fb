# A script that makes LIBRARY, an archive of one object, from all of LAYERS and what they use of THIRD_PARTY.
# Only our own names stay visible, so a program that links it may have its own {fmt} or zlib.

macro(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endmacro()

set(object ${LIBRARY}.o)
# Inline code must leave its groups first, or the program's linker might discard it for a namesake.
run(${LINKER} -r --force-group-allocation -o ${object} --whole-archive ${LAYERS} --no-whole-archive ${THIRD_PARTY})

# GCC marks the statics of inline code as unique. Those can be hidden only once they are weak.
run(${NM} --portability --defined-only --extern-only ${object} OUTPUT_VARIABLE symbols)
string(REGEX MATCHALL "[^\n ]+ u " unique "${symbols}")
list(TRANSFORM unique REPLACE "(.+) u " "--weaken-symbol=\\1")
run(${OBJCOPY} ${unique} ${object})

# Functions, const members, statics within functions, and the tables of types.
set(ours _ZN _ZNK _ZZN _ZZNK _ZGVZN _ZGVZNK _ZT[VIS]N)
list(TRANSFORM ours PREPEND --keep-global-symbol=)
list(TRANSFORM ours APPEND 11tensorgraft*)
run(${OBJCOPY} --wildcard ${ours} ${object})

file(REMOVE ${LIBRARY})
run(${AR} rcs ${LIBRARY} ${object})
file(REMOVE ${object})
