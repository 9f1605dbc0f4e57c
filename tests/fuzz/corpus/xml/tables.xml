<?xml version="1.0" ?>
<System openmmVersion="8.6.1" type="System" version="1">
<PeriodicBoxVectors>
<A x="2" y="0" z="0"/>
<B x="0" y="2" z="0"/>
<C x="0" y="0" z="2"/>
</PeriodicBoxVectors>
<Particles>
<Particle mass="2"/>
<Particle mass="1"/>
</Particles>
<Constraints/>
<Forces>
<Force energy="a(x1)+c(x1,y2,z1)+e(x1,x2)" forceGroup="0" name="CustomCompoundBondForce" particles="2" type="CustomCompoundBondForce" usesPeriodic="0" version="3">
<PerBondParameters/>
<GlobalParameters/>
<EnergyParameterDerivatives/>
<Bonds>
<Bond p1="0" p2="1"/>
</Bonds>
<Functions>
<Function max="1" min="0" name="a" periodic="1" type="Continuous1DFunction" version="2">
<Values>
<Value v="1"/>
<Value v="2"/>
<Value v="1"/>
</Values>
</Function>
<Function name="c" periodic="0" type="Continuous3DFunction" version="2" xmax="1" xmin="0" xsize="2" ymax="1" ymin="0" ysize="2" zmax="1" zmin="0" zsize="2">
<Values>
<Value v="1"/>
<Value v="2"/>
<Value v="1"/>
<Value v="2"/>
<Value v="1"/>
<Value v="2"/>
<Value v="1"/>
<Value v="2"/>
</Values>
</Function>
<Function name="e" type="Discrete2DFunction" version="1" xsize="1" ysize="2">
<Values>
<Value v="1"/>
<Value v="2"/>
</Values>
</Function>
</Functions>
</Force>
</Forces>
</System>
