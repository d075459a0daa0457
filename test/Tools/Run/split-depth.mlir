// Parts share out a K that comes at run time, even one that leaves most of them empty.
// RUN: for arch in gfx90a gfx942 gfx950; do for k in 1 64 333 1280; do \
// RUN:   rocmlir-run %s --arch=$arch --dim=arg0_0=3 --dim=arg0_2=$k --verify || exit 1; done; done

func.func @product(%a: memref<?x7x?xf16>, %b: memref<?x?x40xf16>, %c: memref<?x7x40xf16>)
    attributes {rock.kernel, rock.arch = "gfx942", rock.parts = 5} {
  rock.gemm %c = %a * %b storeMethod = set
      : memref<?x7x40xf16> = memref<?x7x?xf16> * memref<?x?x40xf16>
  return
}
