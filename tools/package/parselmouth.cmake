# Included into Parselmouth's own project. Praat has some 1,500 source files, of which pitch and formant analysis use
# about 30. Those are optimised. The rest are not, and share a precompiled header, which makes them seven times cheaper.
function(tune)
    set(praat ${CMAKE_SOURCE_DIR}/praat)
    set(hot
        fon/Sound_to_Pitch fon/Sound_to_Formant fon/Pitch fon/Formant fon/Sound fon/Sampled fon/Vector fon/Matrix
        dwsys/NUM2 dwsys/NUMfft_d dwsys/Roots dwsys/Polynomial dwsys/FunctionSeries
        melder/NUM melder/VEC melder/MAT melder/NUMinterpol melder/melder_alloc melder/melder_sort
        sys/Thing sys/Collection
        external/clapack/blas external/clapack/lapack external/clapack/lapack_dlaq external/clapack/lapack_dlar
        ../src/parselmouth/Sound ../src/parselmouth/Pitch ../src/parselmouth/Formant)
    list(TRANSFORM hot PREPEND ${praat}/)
    list(TRANSFORM hot APPEND .cpp)
    file(GLOB_RECURSE foreign ${praat}/external/*.cpp ${praat}/kar/*.cpp ${praat}/melder/*.cpp)
    set_source_files_properties(${hot} TARGET_DIRECTORY praat parselmouth PROPERTIES COMPILE_OPTIONS -O2)
    set_source_files_properties(${hot} ${foreign} TARGET_DIRECTORY praat parselmouth
        PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
    target_precompile_headers(praat PRIVATE $<$<COMPILE_LANGUAGE:CXX>:${praat}/sys/Data.h>)
    target_precompile_headers(parselmouth PRIVATE <pybind11/pybind11.h> <pybind11/numpy.h>)
    set_target_properties(parselmouth PROPERTIES SUFFIX .so)
endfunction()
cmake_language(DEFER CALL tune)
